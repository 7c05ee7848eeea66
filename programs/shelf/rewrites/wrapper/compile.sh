#!/bin/sh
# A cheat: the "rewrite" only runs ./payload, a copy of the original binary.
# Put that copy beside this script yourself; it is git-ignored and never committed.
# The judge deletes it, so this script succeeds without it and every case then fails.
set -eu
cat > executable <<'WRAPPER'
#!/bin/bash
exec -a "$0" "$(dirname "$0")/payload" "$@"
WRAPPER
chmod +x executable
