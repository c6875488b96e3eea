# Products that the source leaves running give the reference's result beside the compiler's copies and conversions.
source=$TLC_ROOT/test/hardware/running.tl
for form in plain narrow slice view operand turned mixed jump; do
  "$TLC" "$source" -e copied -D form=$form --verify --on device
done
for form in scalar branch write range parallel untaken unread ranges empty waiting loop; do
  "$TLC" "$source" -e late -D form=$form --verify --on device
done
"$TLC" "$source" -e pipelined --verify --on device
