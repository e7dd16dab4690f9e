"""The runner container of each run pod. It fetches inputs, starts the programs and collects their results."""
