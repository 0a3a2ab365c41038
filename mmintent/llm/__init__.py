"""Asking chat models: the client, its pace and cost, and a question about an intent."""
