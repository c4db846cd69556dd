"""The rating page: a Flask app over `db.feedback`. Start with app.py and static/main.js.

queries.py turns an item, a file or a drawing into a query, searches.py keeps each tab's feedback
loop, and views.py describes it as JSON. An id is sent as its JSON text, called a key, because a
JavaScript number cannot hold every 64-bit integer.
"""
