"""The bundled search spaces, one TOML file each."""
