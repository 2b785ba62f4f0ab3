sigmill_library(key_parts SOURCES formats/key_parts.cc LINKS sigmill_reference)
sigmill_library(keys
  SOURCES files.cc passphrase.cc backup/archive.cc backup/backup.cc
          directory/change.cc directory/creation.cc directory/directory.cc directory/editor.cc
          directory/layout.cc directory/lock.cc directory/rekey.cc directory/summary.cc
          directory/version_files.cc
          formats/certificates.cc formats/der.cc formats/dsse.cc formats/encryption.cc formats/firmware_key.cc
          formats/jws.cc formats/jwt.cc formats/pem.cc formats/private_key.cc formats/public_key.cc
          formats/public_key_forms.cc formats/signature_forms.cc
  LINKS sigmill_base sigmill_key_parts absl::time OpenSSL::SSL Threads::Threads)
