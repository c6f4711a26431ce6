"""What books and batches share: work that can be resumed, on this machine or on many."""
