package example

import android.content.Context
import android.provider.ContactsContract.CommonDataKinds.Phone
import android.telephony.TelephonyManager
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.withContext

/** Needs the permissions `INTERNET` and `READ_CONTACTS`. */
suspend fun Context.findMembers(address: String): Outcome {
    val book = withContext(Dispatchers.IO) { addressBook() }
    val region = getSystemService(TelephonyManager::class.java)?.simCountryIso.orEmpty()
    return ContactDiscovery(address, noBackupFilesDir.resolve("psi")).use {
        it.discover(book, region)
    }
}

private fun Context.addressBook(): List<Contact> {
    val columns = arrayOf(Phone.CONTACT_ID, Phone.DISPLAY_NAME, Phone.NUMBER)
    val contacts = linkedMapOf<Long, Contact>()
    contentResolver.query(Phone.CONTENT_URI, columns, null, null, null)?.use { rows ->
        while (rows.moveToNext()) {
            val earlier = contacts[rows.getLong(0)]?.numbers.orEmpty()
            contacts[rows.getLong(0)] =
                Contact(rows.getString(1).orEmpty(), earlier + rows.getString(2).orEmpty())
        }
    }
    return contacts.values.toList()
}
