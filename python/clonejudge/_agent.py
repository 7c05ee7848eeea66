"""The shell tool that the adapters give a model."""

from ._cleanroom import AsyncCleanroom
from ._errors import InputError

INSTRUCTIONS = "Work with the `bash` tool. When you are done, reply without calling it."
# A model is shown this many characters from each end of a long output.
SHOWN_END = 6000


async def run_for_model(room: AsyncCleanroom, command: str) -> str:
    """Runs a model's command. Whatever is wrong with the command is told to the model, and raises nothing."""
    try:
        output = await room.run(command)
    except InputError as error:
        return f"The command was not run: {error}"
    text = output.text
    if (left_out := len(text) - 2 * SHOWN_END) > 0:
        text = (
            f"{text[:SHOWN_END]}\n[{left_out} characters left out]\n{text[-SHOWN_END:]}"
        )
    problem = f" ({output.problem})" if output.problem else ""
    return f"exit status {output.exit}{problem}\n{text}"
