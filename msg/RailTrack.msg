# The ego track in one frame.

std_msgs/Header header  # the image's

string STATUS_OK=ok
string STATUS_NOTHING_FOUND=nothing_found
string STATUS_BLIND=blind
string STATUS_BAD_FRAME=bad_frame
string STATUS_STALE=stale

uint32 width
uint32 height
string status
string reason  # why the status is not ok, for people

# Between the ego rails, up to the first obstruction or unread switch.
# One simple polygon; empty when nothing is known to be safe.
Pixel[] safe_area

Pixel[] left_rail  # from near to far
Pixel[] right_rail
Switch[] switches
