#!/usr/bin/env bash
# Writes gangway(1) from the help of the built command, so that the two cannot differ.
# Usage: manual.sh GANGWAY OUTPUT
set -euo pipefail

readonly gangway=$1 output=$2

# A command's --help as a subsection.
convert() {
    local flag='^  ((\\-., )?\\-\\-[^ ]+)( [^ ]+)? +(.*)'
    sed -E -e 's/\\/\\e/g' -e 's/-/\\-/g' -e "s/'/\\\\(aq/g" -e 's/^\./\\\&./' |
        sed -E -e 's/^Usage: (.*)/.SS "\1"/' \
            -e '/^Flags:$/,/^$/s/'"$flag"'/.TP\n\\fB\1\\fI\3\\fR\n\4/' \
            -e '/^Flags:$/d' -e 's/^Example:$/.PP\nExample:\n.EX/' -e 's/^$/.PP/' -e '$a.EE' |
        uniq
}

write_page() {
    local words
    echo ".TH GANGWAY 1 \"\" \"$("$gangway" version)\" \"Gangway\""
    cat <<'END'
.nh
.ad l
.SH NAME
gangway \- reserve groups of resources across machines, and run commands in them
.SH SYNOPSIS
.B gangway
.I COMMAND
.RI [ FLAGS ]
.SH DESCRIPTION
A cluster is one coordinator, and an agent on each node.
A group is a set of resource bundles that is reserved all or nothing,
and made whole when a node dies.
A job is one command, run as several ranks in a group.
.PP
.B gangway\-cluster \-\-help
tells how to start a cluster over ssh.
The units
.B gangway\-head.service
and
.B gangway\-node.service
start one at boot.
.SH COMMANDS
END
    "$gangway" --help | sed -nE '/^Commands:$/,/^$/s/^  ([a-z]+( [a-z]+)?) .*/\1/p' |
        while read -ra words; do
            "$gangway" "${words[@]}" --help | convert
        done
    cat <<'END'
.SH ENVIRONMENT
.TP
.B GANGWAY_HOME
The folder of the saved address and token, the store and the logs.
The default is
.IR $XDG_STATE_HOME/gangway ,
or else
.IR \(ti/.local/state/gangway .
.TP
.BR GANGWAY_ADDRESS ", " GANGWAY_TOKEN ", " GANGWAY_TOKEN_FILE
Used in place of the saved address and token.
.SH EXIT STATUS
0 done; 1 refused or failed; 2 invalid input; 3 no coordinator, or a wrong token; 124 timed out.
.B run
and
.B job wait
give the first failing rank's code, or 125 if a node was lost or the job was cancelled.
.SH SEE ALSO
The pages in
.IR share/doc/gangway ,
under the prefix that this program is installed in.
END
}

write_page >"$output.draft"
mv "$output.draft" "$output"
