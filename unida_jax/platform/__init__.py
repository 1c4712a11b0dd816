"""All that touches the whole process: the allocator, the compiler, signals, hosts and folders."""
