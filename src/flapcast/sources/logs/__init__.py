"""Link events from the logs of switches, hosts and subnet managers."""
