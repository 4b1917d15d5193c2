"""What can be asked: a request type for each operation, and the table that every front end is made from."""
