"""What the other engines run. Each function is a process's whole work, and imports only what it needs."""
