"""What the worker does to keep the store small and private: compaction, retention and purging."""
