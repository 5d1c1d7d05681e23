"""Between users and backends: findings, the choice of a backend, and what a backend lacks."""
