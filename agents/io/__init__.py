"""Files: the one format, what each kind holds, and every migration."""
