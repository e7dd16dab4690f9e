"""Our container in each run pod. It fetches, releases the programs, keeps time and collects."""
