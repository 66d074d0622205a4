"""`lockpane exercise CASE` prints what the case gives. plugin.js does the same, and both must pass the same tests."""

import asyncio
import inspect
import time
from collections.abc import Awaitable, Callable

from lockpane.exports.command_handler import Invocation
from lockpane.imports import assistant, commands, files, http, pane_control, pane_input, pane_read, process, runtime
from lockpane.imports import secrets, services, status, types, ui, workspace
from lockpane.imports.policy import Judgement, Request, Verdict

# asyncio would report no error of a task that is kept.
KEPT: list[asyncio.Task[None]] = []


async def outcome(call: Callable[[], Awaitable[object] | None]) -> str:
    try:
        return str(await waited if (waited := call()) else None)
    except types.Denied as error:
        return f"denied {error.cause}"
    except types.Failed as error:
        return f"failed {error}"
    except TypeError as error:
        return f"TypeError {error}"


class Cases:
    def __init__(self, caller: types.Caller) -> None:
        self.caller = caller

    async def order(self) -> str:
        seen: list[str] = []

        async def note(word: str, delay: float) -> None:
            await asyncio.sleep(delay)
            seen.append(word)

        both = asyncio.gather(note("timer", 0.001), note("job", 0))
        seen.append("now")
        await asyncio.wait_for(both, 60)
        return " ".join(seen)

    async def program(self) -> str:
        output = await process.output(["git", "status"])
        return f"{output.status} {output.stdout} {output.stderr}"

    async def pipe(self) -> str:
        sent = "é" * 400_000
        return "whole" if (await process.output(["cat"], stdin=sent)).stdout == sent else "damaged"

    async def bytes(self) -> str:
        response = await http.fetch("https://example.test/bytes")
        return f"{response.status} {response.headers['x-kind']} {response.body.hex()}"

    async def json(self) -> str:
        return str((await http.fetch("https://example.test/json", json="sent")).json()["word"])

    async def secret(self) -> str:
        async def length() -> int:
            return len(await secrets.get("token"))

        return await outcome(length)

    async def refused(self) -> str:
        return await outcome(lambda: http.fetch("https://other.test/"))

    async def vetoed(self) -> str:
        return await outcome(lambda: process.output(["git", "destroy"]))

    async def denied(self) -> None:
        await process.output(["rm"])

    async def mistyped(self) -> str:
        return await outcome(lambda: status.notify(-1, "text"))

    def throws(self) -> None:
        raise ValueError("on purpose")

    def forgets(self) -> None:
        async def helper() -> None:
            await asyncio.sleep(0.001)
            raise ValueError("in a helper")

        KEPT.append(asyncio.create_task(helper()))

    def ticks(self) -> None:
        async def tick() -> None:
            for count in range(1, 101):
                await asyncio.sleep(1)
                ui.set_segment("ticks", ui.Segment([f"tick {count}", time.strftime("%H:%M:%S", time.gmtime())]))

        asyncio.create_task(tick())

    async def service(self) -> str:
        doubled = await services.call("exercise.double", [21])
        return f"{doubled} {await outcome(lambda: services.call('exercise.double', []))}"

    async def answer(self) -> str:
        return f"{await assistant.answer('Why?')} {await outcome(lambda: assistant.answer(''))}"

    async def panes(self) -> str:
        below = pane_control.Placement_Beside(pane_control.Split(1, types.Direction.DOWN))
        second = await pane_control.open(below, pane_control.Launch(["sleep", "600"], name="second"), self.caller)
        await pane_input.send(1, [pane_input.Input_Text("typed")])
        return f"{workspace.get_pane(second).name} {'person' if self.caller.identity() == types.Identity.PERSON else ''}"

    def follow(self) -> None:
        async def watch(output: types.Stream[pane_read.Output]) -> None:
            await anext(output)
            span = pane_read.read_styled(1, None, 1)[0].spans[0]
            weight = "bold" if pane_read.Attributes.BOLD in span.attributes else "thin"
            status.set_badge(1, [span.text, types.Part(weight, types.Tone.GOOD)])

        asyncio.create_task(watch(pane_read.follow(1)))

    def files(self) -> str:
        files.write("~/kept/a.txt", "one ")
        files.append("~/kept/a.txt", "two")
        return f"{files.list('~/kept')[0].name} {files.read_text('~/kept/a.txt')} {runtime.settings(a=1, b=2)['b']}"

    def keys(self) -> None:
        for key in ("F5", "F6", "F7"):
            ui.bind_key(key)

    async def handles(self) -> str:
        """More than the host lets a plugin hold at once."""
        for count in range(5000):
            await services.call("exercise.double", [count])
        return "dropped"


async def on_run(invocation: Invocation, caller: types.Caller) -> int:
    if invocation.args == ["status"]:
        return 7
    result = getattr(Cases(caller), invocation.args[0])()
    commands.write_stdout(invocation.run, f"{(await result if inspect.isawaitable(result) else result) or 'done'}\n")
    return 0


async def judge(case: int, request: Request) -> Judgement:
    await asyncio.sleep(0.001)
    if "crash" in request.resource.id:
        raise ValueError("cannot tell")
    verdict = Verdict.DENY if "destroy" in request.resource.id else Verdict.ALLOW
    return Judgement(verdict, f"judged in {request.context.place().cwd}")


async def on_call(call: int, service: str, numbers: list[int], caller: types.Caller) -> int:
    if not numbers:
        raise ValueError("no number")
    return numbers[0] * 2


async def on_ask(asked: int, question: assistant.Question, caller: types.Caller) -> str:
    if not question.text:
        raise ValueError("no idea")
    await asyncio.sleep(0.001)
    return f"{question.purpose}: because"


async def on_direct_key(press: int, key: str, person: types.Caller) -> bool:
    await asyncio.sleep(0.001)
    if key == "F7":
        raise ValueError("no use for it")
    return key == "F6"
