"""`cargo xtask bindings` runs these, and starts the servers that they need."""

import asyncio
import os
import socket
import tempfile
import threading
import unittest

from psi_mobile import Client, Phase, PsiError

ADDRESS = os.environ["PSI_ADDRESS"]
GARBLING = os.environ["PSI_GARBLING"]
LOOKUPS = [os.environ["PSI_LOOKUP_A"], os.environ["PSI_LOOKUP_B"]]


def numbers(positions):
    """The servers hold those below 2000."""
    return [f"+491512000{n:04}" for n in positions]


def pairs(found):
    return [(match.index, match.labels) for match in found.matches]


class Recorder:
    def __init__(self):
        self.reports, self.threads = [], set()

    def on_progress(self, progress):
        self.reports.append(progress)
        self.threads.add(threading.current_thread())


class Discovery(unittest.IsolatedAsyncioTestCase):
    async def test_connect_describes_the_set(self):
        info = await Client(ADDRESS).connect()
        self.assertEqual((info.protocol, info.kind, info.items), ("dh", "phone", 2000))
        self.assertEqual(info.label_names, ["name"])

    async def test_calls_at_once_each_give_the_plain_intersection(self):
        client, lists = Client(ADDRESS), [range(0, 4000, 7), [5, 9999, 5], [2000], []]
        results = await asyncio.gather(*(client.discover(numbers(mine)) for mine in lists))
        for mine, found in zip(lists, results, strict=True):
            expected = [(index, [f"üser {n}"]) for index, n in enumerate(mine) if n < 2000]
            self.assertEqual(pairs(found), expected)
            self.assertEqual((found.label_names, found.skipped), (["name"], []))

    async def test_pir_finds_the_same_without_a_download(self):
        mine = numbers(range(1990, 2010))
        private = await Client(ADDRESS, pir_servers=LOOKUPS).discover(mine)
        downloaded = await Client(ADDRESS).discover(mine)
        self.assertEqual((len(private.matches), private.matches), (10, downloaded.matches))
        self.assertLess(private.stats.setup.received, downloaded.stats.setup.received / 10)

    async def test_no_entry_fails_the_run_or_shifts_the_others(self):
        unusable = ["", "mum", "4.91512E+12", "\udcff", "\0", "9" * 70_000, None, float("nan")]
        client = Client(ADDRESS)
        found = await client.discover([*unusable, "0151 2000 0007", 15120000008], region="de")
        self.assertEqual(pairs(found), [(8, ["üser 7"]), (9, ["üser 8"])])
        self.assertEqual([skipped.index for skipped in found.skipped], list(range(8)))

        found = await client.discover(["0151 2000 0007"])
        self.assertEqual(found.matches, [])
        self.assertIn("no country code", found.skipped[0].reason)

    async def test_what_is_no_list_is_refused(self):
        for contacts in ["+4915120000007", iter(numbers([7]))]:
            with self.assertRaises(TypeError):
                await Client(ADDRESS).discover(contacts)

    async def test_sync_and_precompute_outlast_the_client(self):
        with tempfile.TemporaryDirectory() as cache:
            client = Client(GARBLING, cache)
            synced = await client.sync()
            self.assertGreaterEqual(await client.precompute(100), 100)
            mine = numbers(range(1950, 2050))
            cold = await Client(GARBLING).discover(mine)
            warm = await Client(GARBLING, cache).discover(mine)
        self.assertEqual((len(warm.matches), warm.matches), (50, cold.matches))
        self.assertLess(warm.stats.setup.received, synced.setup.received / 10)
        self.assertLess(traffic(warm.stats), traffic(cold.stats) / 2)

    async def test_progress_reaches_the_end_on_the_calling_thread(self):
        recorder = Recorder()
        await Client(ADDRESS).discover(numbers(range(3000)), listener=recorder)
        last = recorder.reports[-1]
        self.assertEqual((last.phase, last.done, last.total), (Phase.ONLINE, 3000, 3000))
        self.assertEqual(recorder.threads, {threading.current_thread()})

    async def test_cancelling_hangs_up(self):
        accepted = asyncio.Queue()
        silent = await asyncio.start_server(lambda *ends: accepted.put_nowait(ends), "127.0.0.1")
        address = f"psi://127.0.0.1:{silent.sockets[0].getsockname()[1]}"
        call = asyncio.create_task(Client(address).discover(numbers([1])))
        reader, writer = await accepted.get()
        call.cancel()
        # Shorter than the client's own time-outs.
        await asyncio.wait_for(reader.read(), 4)
        self.assertTrue(call.cancelled())
        writer.close()
        silent.close()


class Errors(unittest.IsolatedAsyncioTestCase):
    async def test_invalid_arguments(self):
        self.assertRaises(PsiError.InvalidArgument, Client, "https://example.org")
        self.assertRaises(PsiError.InvalidArgument, Client, ADDRESS, pir_servers=[ADDRESS])
        with self.assertRaises(PsiError.InvalidArgument):
            await Client(ADDRESS).discover([], region="Atlantis")

    async def test_no_server(self):
        with socket.socket() as closed, self.assertRaises(PsiError.Unavailable):
            closed.bind(("127.0.0.1", 0))
            await Client(f"psi://127.0.0.1:{closed.getsockname()[1]}").connect()

    async def test_another_servers_key(self):
        with self.assertRaises(PsiError.Untrusted):
            await Client(f"{ADDRESS.rpartition('/')[0]}/{GARBLING.rpartition('/')[2]}").connect()

    async def test_another_servers_token(self):
        token = GARBLING.partition("@")[0]
        with self.assertRaises(PsiError.Unauthorized) as caught:
            await Client(f"{token}@{ADDRESS.partition('@')[2]}").connect()
        self.assertNotIn(token.removeprefix("psi://"), str(caught.exception))

    async def test_a_lookup_servers_failure_keeps_its_type(self):
        wrong = f"{LOOKUPS[1].rpartition('/')[0]}/{ADDRESS.rpartition('/')[2]}"
        with self.assertRaisesRegex(PsiError.Untrusted, "lookup server"):
            await Client(ADDRESS, pir_servers=[LOOKUPS[0], wrong]).discover(numbers([1]))

    async def test_over_budget(self):
        with self.assertRaises(PsiError.OverBudget) as caught:
            await Client(os.environ["PSI_BUDGET_OF_5"]).discover(numbers(range(6)))
        self.assertEqual(caught.exception.left, 5)

    async def test_precomputing_without_a_usable_cache(self):
        with self.assertRaises(PsiError.Unsupported):
            await Client(GARBLING).precompute(1)
        with self.assertRaises(PsiError.Storage):
            await Client(GARBLING, cache_directory=__file__).precompute(1)

    async def test_a_listener_that_raises_ends_the_call(self):
        with self.assertRaisesRegex(PsiError.Listener, "on_progress"):
            await Client(ADDRESS).discover(numbers([1]), listener=object())


def traffic(stats):
    return sum(phase.sent + phase.received for phase in (stats.base, stats.online))
