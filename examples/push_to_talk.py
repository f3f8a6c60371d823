"""A push-to-talk device, with the Enter key for its button: python push_to_talk.py HOST:PORT"""

import sys

import thinvoice

with thinvoice.Client(sys.argv[1]) as client:
    print("Enter to talk, Enter to stop, Ctrl-D to quit", file=sys.stderr)
    while sys.stdin.readline():
        with (
            thinvoice.Microphone() as microphone,
            client.stream(sample_rate=microphone.sample_rate) as stream,
        ):
            stream.feed_in_background(microphone)
            sys.stdin.readline()
            microphone.stop()
            print(" ".join(result.text for result in stream if result.matched), flush=True)
