"""What becomes of a kernel's pairs: staging, the hash table, sorting and merging."""
