"""Speed beside peers, on generated inputs."""
