"""Fields that several dialogs share, by job."""
