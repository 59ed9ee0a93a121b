"""The code that runs outside the app, in `python -I -S`.

It is forked for every command, so it imports as little as it can and nothing of the app's.
"""
