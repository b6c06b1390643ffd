"""The listening study: people rate a batch by ear, and the ratings test its confidence."""
