"""Plain functions of numbers: metrics, subsets and significance."""
