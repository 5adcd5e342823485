;;; Revisions: storage that is updated in place, while the array that it was
;;; keeps its value.  As in Baker's persistent arrays, the latest revision has
;;; the storage, and each earlier one a record of how to undo the update that
;;; replaced it.  A view shares its array's revision.
;;;
;;; Plans read a revision through src/guile/graph/revisions.c, which does all
;;; the work.  One whose storage Scheme has seen is never updated again.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph graph revision)
  #:use-module (morph core extension)
  #:use-module (morph core records)
  #:export (<revision>
            revision?
            first-revision))

;; Once it has been replaced, STORAGE is #f, and UNDO is a pair of the record
;; and the next revision.  DEBT is the bytes of the records that led to it, and
;; SPENT those that reading it has copied since it was replaced.
(define-record-type <revision>
  (make-revision dtype storage state undo debt spent)
  revision?
  (dtype revision-dtype)
  (storage revision-storage)
  (state revision-state)
  (undo revision-undo)
  (debt revision-debt)
  (spent revision-spent))

(%declare-record! <revision>)

(define (first-revision dtype storage)
  "Return a revision of STORAGE, which nothing else may keep."
  (make-revision dtype storage 0 #f 0 0))
