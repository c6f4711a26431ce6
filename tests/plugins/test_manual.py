import asyncio
import re
from pathlib import Path
from types import SimpleNamespace

from avaz.plugins.livekit import AvazTTS
from avaz.plugins.pipecat import AvazTTSService

PAGE = Path(__file__).parents[2] / "docs" / "voice-agents.md"


def run_example(heading):
    names = {}
    exec(re.search(rf"## {heading}\n.*?```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)[1], names)
    return SimpleNamespace(**names)


def test_the_pipecat_example():
    example = run_example("pipecat")
    with example.voice:
        assert isinstance(example.tts, AvazTTSService)


def test_the_livekit_example():
    example, process = run_example("LiveKit Agents"), SimpleNamespace(userdata={})
    example.setup(process)

    async def speak():
        job = SimpleNamespace(proc=process)
        session = example.new_session(job, vad=None, turn_handling={"turn_detection": "manual"})
        assert isinstance(session.tts, AvazTTS)
        return await session.tts.synthesize("Merhaba.").collect()

    with process.userdata["voice"]:
        assert asyncio.run(speak()).duration > 0.3
