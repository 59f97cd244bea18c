package example

import java.io.File
import psi.mobile.Client
import psi.mobile.Progress
import psi.mobile.ProgressListener
import psi.mobile.PsiException

/** A person in the address book, with numbers as they were typed. */
data class Contact(val name: String, val numbers: List<String>)

/** A contact who can be messaged, under the account that the server stores with the number. */
data class Member(val contact: Contact, val number: String, val account: String?)

sealed interface Outcome {
    data class Found(val members: List<Member>) : Outcome

    data class TryLater(val afterSeconds: Long) : Outcome
}

/**
 * Finds the contacts who use a messenger, without showing its server the address book.
 *
 * @param directory must be left out of backups: use `Context.noBackupFilesDir`.
 * @param pirServers two lookup servers, to do without the download.
 */
class ContactDiscovery(address: String, directory: File, pirServers: List<String> = emptyList()) :
    AutoCloseable {
    private val client = Client(address, directory.path, pirServers)

    /** Does all that needs no address book. Run it while the phone charges on Wi-Fi. */
    suspend fun prepare(numbers: Int) {
        client.sync()
        client.precompute(numbers.toUInt())
    }

    /** Throws [PsiException] for a failure that waiting does not mend. */
    suspend fun discover(
        book: List<Contact>,
        region: String,
        show: (Progress) -> Unit = {},
    ): Outcome {
        val entries = book.flatMap { contact -> contact.numbers.map { contact to it } }
        val listener =
            object : ProgressListener {
                override fun onProgress(progress: Progress) = show(progress)
            }
        return try {
            val found = client.discover(entries.map { it.second }, region, listener)
            val members =
                found.matches.map { match ->
                    val (contact, number) = entries[match.index]
                    Member(contact, number, match.labels.firstOrNull())
                }
            Outcome.Found(members.distinctBy { it.contact to it.account })
        } catch (overBudget: PsiException.OverBudget) {
            Outcome.TryLater(overBudget.refillsInSeconds.toLong())
        } catch (_: PsiException.Unavailable) {
            Outcome.TryLater(afterSeconds = 60)
        }
    }

    override fun close() = client.close()
}
