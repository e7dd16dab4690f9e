"""The two scripts of the setup stage, which the runner copies into their containers.

usage: python3 SCRIPT TARGET SUBMISSION

Each reads `request.json` beside itself, fills TARGET, and writes the exact versions to `pins.txt`. They
import nothing of the operator's, so each repeats the exit codes that it needs.
"""

REFUSED = 65  # The request names what does not exist, or what cannot be built.
LACKS_TOOLS = 69
NO_ANSWER = 75
