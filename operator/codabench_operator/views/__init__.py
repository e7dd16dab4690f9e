"""The rows, facts and sentences that both the commands and the console show. Nothing here prints."""
