#!/bin/sh
# java.sh JAVA_HOME DIR N [wait]  (extra flags in $JFLAGS). Class-load truth: wc -l DIR/classes.log
set -eu
J=$1; D=$2; shift 2; mkdir -p "$D"
[ -f "$D/Gc.class" ] || javac --release 17 -d "$D" "$(dirname "$0")/Gc.java"
# shellcheck disable=SC2086 # one word for each flag
exec "$J/bin/java" -Xms256m -Xmx256m -XX:-UsePerfData -XX:+UseSerialGC ${JFLAGS:-} -Xlog:class+load:file="$D/classes.log"::filecount=0 -cp "$D" Gc "$@"
