"""Tables, connections, migrations and candidate search. Only this package knows the database."""
