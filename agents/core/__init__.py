"""What everything else stands on: env specs, transitions, rewards, plug-ins and files."""
