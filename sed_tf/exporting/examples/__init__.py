"""Programs that are copied into an export. They use nothing from this package."""
