"""What every drop-in promises, tested once for all of them. `enforcement.enforce` is the way in."""
