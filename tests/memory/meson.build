# Pages, registration caches, fork and containers.
