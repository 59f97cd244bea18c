// `cargo xtask bindings` runs this on the JVM, and starts the servers that it needs.
package example

import java.io.File
import java.net.InetAddress
import java.net.ServerSocket
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.cancelAndJoin
import kotlinx.coroutines.launch
import kotlinx.coroutines.runBlocking
import kotlinx.coroutines.withContext
import psi.mobile.Phase
import psi.mobile.Progress
import psi.mobile.PsiException

private val ada = Contact("Ada", listOf("0151 2000 0007", "+49 151 20000007", "030 901820"))
private val bob = Contact("Bob", listOf("", "*100#", "4.91512E+12", "\ud83d", "0151/2000-1999"))
private val eve = Contact("Eve", listOf("0151 2000 2000"))
private val book = listOf(ada, eve, bob)
private val members =
    listOf(Member(ada, "0151 2000 0007", "üser 7"), Member(bob, "0151/2000-1999", "üser 1999"))

fun main(arguments: Array<String>) = runBlocking {
    suspend fun test(
        name: String,
        address: String,
        pirServers: List<String> = emptyList(),
        body: suspend ContactDiscovery.() -> Unit,
    ) {
        ContactDiscovery(address, File(arguments[0], name), pirServers).use { it.body() }
        println("$name: passed")
    }

    test("finds members and reports on the calling thread", address("PSI_ADDRESS")) {
        val caller = Thread.currentThread()
        val reports = mutableListOf<Progress>()
        val outcome =
            discover(book, "de") {
                same(caller, Thread.currentThread())
                reports += it
            }
        same(Outcome.Found(members), outcome)
        same(Progress(Phase.ONLINE, 4u, 4u), reports.last())
    }

    test("reads only international numbers without a SIM card", address("PSI_ADDRESS")) {
        same(Outcome.Found(listOf(Member(ada, "+49 151 20000007", "üser 7"))), discover(book, ""))
        same(Outcome.Found(emptyList()), discover(emptyList(), ""))
    }

    test("finds members after preparing", address("PSI_GARBLING")) {
        prepare(numbers = 16)
        same(Outcome.Found(members), discover(book, "DE"))
    }

    val lookups = listOf(address("PSI_LOOKUP_A"), address("PSI_LOOKUP_B"))
    test("finds members by PIR", address("PSI_ADDRESS"), lookups) {
        same(Outcome.Found(members), discover(book, "DE"))
    }

    test("waits for the budget", address("PSI_BUDGET_OF_5")) {
        val many = listOf(Contact("Many", List(6) { "0151 2000 000$it" }))
        check(discover(many, "DE") is Outcome.TryLater)
    }

    val foreignPin = address("PSI_GARBLING").substringAfterLast('/')
    test("refuses another key", address("PSI_ADDRESS").replaceAfterLast('/', foreignPin)) {
        check(runCatching { discover(book, "DE") }.exceptionOrNull() is PsiException.Untrusted)
    }

    val silent = ServerSocket(0, 1, InetAddress.getByName("127.0.0.1"))
    test("hangs up when cancelled", "psi://127.0.0.1:${silent.localPort}") {
        val call = launch { discover(book, "DE") }
        val connection = withContext(Dispatchers.IO) { silent.accept() }
        call.cancelAndJoin()
        // Shorter than the client's own time-outs.
        connection.soTimeout = 4_000
        connection.getInputStream().readBytes()
    }
}

private fun address(variable: String): String = checkNotNull(System.getenv(variable))

private fun same(expected: Any, actual: Any) =
    check(expected == actual) { "expected $expected, but got $actual" }
