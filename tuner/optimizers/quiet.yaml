# A logging config that changes nothing. Without one, pyswarms replaces the root handlers and writes report.log.
version: 1
incremental: true
