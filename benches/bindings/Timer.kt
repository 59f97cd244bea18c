// Times discoveries through the Kotlin bindings, for src/sections/interfaces/clients.rs.

import com.sun.management.OperatingSystemMXBean
import java.io.File
import java.lang.management.ManagementFactory
import kotlinx.coroutines.runBlocking
import psi.mobile.Client

fun main(addresses: Array<String>) = runBlocking {
    val system = ManagementFactory.getOperatingSystemMXBean() as OperatingSystemMXBean
    val clients = mutableMapOf<String, Client>()
    for (line in generateSequence(::readlnOrNull)) {
        val (file, cache) = line.split(" ")
        val contacts = File(file).readLines()
        val (wall, cpu) = System.nanoTime() to system.processCpuTime
        val client = clients.getOrPut(cache) { Client(addresses[0], cache, addresses.drop(1)) }
        val found = client.discover(contacts, region = "GB")
        val seconds = listOf(System.nanoTime() - wall, system.processCpuTime - cpu).map { it / 1e9 }
        println("${seconds[0]} ${seconds[1]} ${found.matches.size}")
    }
}
