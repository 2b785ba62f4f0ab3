# CPack reads this for each kind of package. The .deb is staged under DESTDIR, for its files in /etc.
if(CPACK_GENERATOR STREQUAL DEB)
  set(CPACK_SET_DESTDIR ON)
  set(CPACK_INSTALL_PREFIX /usr)
endif()
