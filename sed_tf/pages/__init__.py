"""What the report, the review app and the activity page share: a template, assets and excerpts."""
