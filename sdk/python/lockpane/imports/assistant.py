from lockpane.bindings import assistant as _assistant
from lockpane.bindings.assistant import *  # noqa: F403


async def answer(question: _assistant.Question | str, for_caller: _assistant.Caller | None = None) -> str:
    """Asks, and waits for the whole answer."""
    with _assistant.ask(_assistant.Question(question) if isinstance(question, str) else question, for_caller) as parts:
        return "".join([part.value async for part in parts if isinstance(part, _assistant.Answer_Whole)])
