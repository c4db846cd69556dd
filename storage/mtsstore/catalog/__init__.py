"""The SQLite catalog, which says which segments and rows make up the database."""
