;;; run-tests.scm loads this before each test file if TEST_COLLECT is set.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

((@ (support collecting) force-collections!)
 (or (string->number (getenv "TEST_COLLECT"))
     (error "TEST_COLLECT must be a number from 0 to 1")))
