"""The public functions, one file each. They join a study to its output folder and its report."""
