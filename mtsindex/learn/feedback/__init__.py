"""Searches that learn from ratings. Start at loop.py, which keeps its rounds in state.py. Its
strategy "explore" ranks items by exploring.py, or by regression.py under an embedding, and "paper"
moves the query by averaging.py.
"""
