"""The page: a Flask app over the public API. Start with app.py and static/main.js.

It has three views: the picker (catalog.py), rating/ and recording/, each with a folder of the same
name in static/. An id is sent as its JSON text, called a key, because a JavaScript number cannot
hold every 64-bit integer.
"""
