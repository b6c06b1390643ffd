"""Atomic files, folders, tables, JSON documents, journals and locks."""
