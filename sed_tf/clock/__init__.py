"""When recordings were made: from their metadata, their names, or the user's table."""
