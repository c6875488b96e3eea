# status.bash N COMMAND...: runs the command with its errors on standard output, and succeeds if it exits with N.
"${@:2}" 2>&1
[ $? = "$1" ]
