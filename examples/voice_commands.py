"""Voice commands with slots, under asyncio: python voice_commands.py HOST:PORT audio/rover.flac"""

import asyncio
import sys
from pathlib import Path

import thinvoice

GRAMMAR = thinvoice.Grammar((Path(__file__).parent / "grammars" / "rover.jsgf").read_text())


async def main(address: str, recording: str) -> None:
    request = thinvoice.Request(grammar=GRAMMAR)
    with thinvoice.open_audio(recording) as audio:  # or thinvoice.Microphone()
        async with thinvoice.AsyncClient(address) as client:
            stream = await client.stream(request, sample_rate=audio.sample_rate)
            stream.feed_in_background(audio)
            async for result in stream:
                match result.slots:
                    case {"action": "go", "direction": direction, "steps": steps}:
                        print(f"moving {direction} by {steps}")
                    case {"action": "stop"}:
                        print("stopping")
                    case _:
                        print("not a command")


asyncio.run(main(*sys.argv[1:]))
