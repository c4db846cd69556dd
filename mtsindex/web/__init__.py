"""The rating page: a Flask app over `db.feedback`, and the static files that draw it.

`queries` turns an item, a file or a drawing into a query, `searches` keeps each person's loop, and
`views` and `download` describe it. An id travels as its JSON text, called a key, because a
JavaScript number cannot hold every 64-bit integer.
"""
