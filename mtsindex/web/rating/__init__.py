"""The rating view, over `db.feedback`. Start with routes.py.

The browser keeps a search's history and sends it with each request. A history is a list of
{"ratings": {key: rating}}, and an entry that changes the settings has "settings" too. The server
holds loops only to avoid computing them again, so a restart loses nothing.
"""
