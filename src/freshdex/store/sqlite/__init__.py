"""The store on one machine: SQLite records, a keyword index, and the user's vector cache."""
